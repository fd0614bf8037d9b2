<cib crm_feature_set="3.2.0" validate-with="pacemaker-3.2" epoch="7" num_updates="3" admin_epoch="0" have-quorum="1" dc-uuid="1">
  <configuration>
    <crm_config>
      <cluster_property_set id="cib-bootstrap-options">
        <nvpair id="fencing" name="stonith-enabled" value="false"/>
      </cluster_property_set>
    </crm_config>
    <nodes>
      <node id="1" uname="n1"/>
      <node id="2" uname="n2">
        <instance_attributes id="nodes-2">
          <nvpair id="nodes-2-standby" name="standby" value="on"/>
        </instance_attributes>
      </node>
      <node id="3" uname="n3"/>
    </nodes>
    <resources>
      <!-- Zoë's front end: don't touch -->
      <clone id="web-clone">
        <primitive id="web" class="systemd" type="nginx" description="café &amp; bar">
          <operations>
            <op id="web-monitor" name="monitor" interval="5s"/>
          </operations>
        </primitive>
      </clone>
      <group id="front">
        <meta_attributes id="front-meta">
          <nvpair id="front-sticky" name="resource-stickiness" value="200"/>
        </meta_attributes>
        <primitive id="vip" class="ocf" provider="heartbeat" type="IPaddr2">
          <instance_attributes id="vip-params">
            <nvpair id="vip-ip" name="ip" value="10.0.0.9"/>
          </instance_attributes>
        </primitive>
        <primitive id="cache" class="systemd" type="cache@front.service"/>
      </group>
    </resources>
    <constraints>
      <rsc_colocation id="front-with-web" rsc="front" with-rsc="web-clone" score="INFINITY"/>
    </constraints>
  </configuration>
  <status>
    <node_state id="1" uname="n1" in_ccm="true" crmd="online" join="member" expected="member">
      <transient_attributes id="1">
        <instance_attributes id="status-1">
          <nvpair id="status-1-count" name="fail-count-web#monitor_5000" value="2"/>
        </instance_attributes>
      </transient_attributes>
      <lrm id="1">
        <lrm_resources>
          <lrm_resource id="web" class="systemd" type="nginx">
            <lrm_rsc_op id="web_last_0" operation="start" call-id="9" rc-code="0" op-status="0" interval="0" transition-key="1:2:0:x"/>
            <lrm_rsc_op id="web_last_failure_0" operation="monitor" call-id="7" rc-code="7" op-status="0" interval="5000" transition-key="2:1:0:x" exit-reason="it died"/>
          </lrm_resource>
          <lrm_resource id="vip" class="ocf" provider="heartbeat" type="IPaddr2">
            <lrm_rsc_op id="vip_last_0" operation="monitor" call-id="3" rc-code="0" op-status="0" interval="0" transition-key="3:1:7:x"/>
          </lrm_resource>
        </lrm_resources>
      </lrm>
    </node_state>
    <node_state id="2" uname="n2" in_ccm="1700000000" crmd="1700000000" join="member" expected="member">
      <lrm id="2">
        <lrm_resources>
          <lrm_resource id="web" class="systemd" type="nginx">
            <lrm_rsc_op id="web_last_0" operation="stop" call-id="-1" rc-code="193" op-status="-1" interval="0" transition-key="4:3:0:x"/>
            <lrm_rsc_op id="web_monitor_5000" operation="monitor" call-id="5" rc-code="0" op-status="0" interval="5000" transition-key="5:1:0:x"/>
          </lrm_resource>
        </lrm_resources>
      </lrm>
    </node_state>
    <node_state id="3" uname="n3" in_ccm="false" crmd="offline" join="down" expected="member"/>
  </status>
</cib>
